"""Price tables: reading, writing, importing and downloading them."""

"""corehours.toml: one module a section, put together in `site`."""

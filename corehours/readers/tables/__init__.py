"""The one reader of tables that people type or save from a spreadsheet. A contract describes each table."""

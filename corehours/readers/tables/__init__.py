"""Small files that people type or save from a spreadsheet: prices, the organisation, adjustments."""

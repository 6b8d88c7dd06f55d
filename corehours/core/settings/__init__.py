"""The settings in corehours.toml. Each section has a module, and `site` puts them together."""

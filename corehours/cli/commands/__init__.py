"""One module a command. Each imports the library inside its functions, so that --help is quick."""

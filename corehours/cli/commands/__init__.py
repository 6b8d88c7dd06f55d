"""One module for each command. Each imports slow modules inside its functions, so that --help is quick."""

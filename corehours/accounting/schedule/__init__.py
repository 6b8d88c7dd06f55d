"""Tables from Grid Engine's schedule file: scheduling runs, spans, promises and amounts."""

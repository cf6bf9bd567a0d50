# suffixes: give at least one
suffixes: []

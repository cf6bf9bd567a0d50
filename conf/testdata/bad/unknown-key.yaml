# 2: unknown key "sufixes"; did you mean "suffixes"?
sufixes: ["o=grid"]

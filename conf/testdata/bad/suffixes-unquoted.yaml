# 2: suffixes: a comma inside
suffixes: [o=Globus,c=US]

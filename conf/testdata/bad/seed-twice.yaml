# 4: seed[1]: "a.ldif" is listed twice
seed:
  - a.ldif
  - a.ldif

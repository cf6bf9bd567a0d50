# 3: access[0]: give exactly one of by and group
access:
  - {to: o=grid, by: users, group: cn=ops, allow: read}

# 3: access[0].by: "user" is not one of
access:
  - {to: o=grid, by: user, allow: read}

# 3: access[0].allow: "wirte" is not one of none, read, write; did you mean "write"?
access:
  - {to: o=grid, by: users, allow: wirte}

# 3: access[0].attributes: the list is empty
access:
  - {to: o=grid, by: users, attributes: [], allow: write}

# 3: providers[0].type: a value is required
providers:
  - {name: load}

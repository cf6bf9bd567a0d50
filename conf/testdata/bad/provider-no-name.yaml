# 3: providers[0].name: a value is required
providers:
  - {type: host}

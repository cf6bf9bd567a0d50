# 4: providers[1].name: "Load" is already the name of the provider on line 3
providers:
  - {name: load, type: host}
  - {name: Load, type: host}

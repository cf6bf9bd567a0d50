# 3: attributes[0]: period and stale cannot be negative
attributes:
  - {class: GlobusHost, attribute: cpuLoad1, provider: load, ttl: 5, period: -1}

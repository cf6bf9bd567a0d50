# 3: attributes[0]: give a provider
attributes:
  - {class: GlobusHost, attribute: cpuLoad1, ttl: 5}

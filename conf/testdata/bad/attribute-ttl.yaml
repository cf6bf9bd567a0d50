# 3: attributes[0].ttl: the only negative TTL is -1
attributes:
  - {class: GlobusHost, attribute: cpuLoad1, provider: report, ttl: -2}

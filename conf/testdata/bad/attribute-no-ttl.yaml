# 3: attributes[0].ttl: a value is required
attributes:
  - {class: GlobusHost, attribute: cpuLoad1, provider: report}

# 3: attributes[0].scope: "job" is not one of
attributes:
  - {class: GlobusHost, attribute: cpuLoad1, scope: job}

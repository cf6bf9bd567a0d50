# 3: attributes[0].attribute: a value is required
attributes:
  - {class: GlobusHost, scope: process}

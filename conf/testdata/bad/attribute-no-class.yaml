# 3: attributes[0].class: a value is required
attributes:
  - {attribute: dataCache, scope: process}

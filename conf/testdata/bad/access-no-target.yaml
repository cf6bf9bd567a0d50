# 3: access[0].to: a value is required
access:
  - {by: anyone, allow: read}

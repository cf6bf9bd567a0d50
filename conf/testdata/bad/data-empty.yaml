# 2: data: a value is required
data: ""

# 2: schemas[0]: a value is required
schemas: [""]

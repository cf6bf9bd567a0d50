# 2: log.format: "xml" is not one of text, json
log: {format: xml}

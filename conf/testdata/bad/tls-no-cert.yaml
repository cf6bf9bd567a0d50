# 2: tls.cert: a value is required
tls: {key: host.key}

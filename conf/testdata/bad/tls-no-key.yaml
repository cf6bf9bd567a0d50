# 2: tls.key: a value is required
tls: {cert: host.pem}

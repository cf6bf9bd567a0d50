package ldapd

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"example.org/mds/dit"
)

type metrics struct {
	connections prometheus.Gauge
	dropped     *prometheus.CounterVec
	results     *prometheus.CounterVec
	durations   *prometheus.HistogramVec
	// These spare each request a lookup by label.
	succeeded [requestKinds]prometheus.Counter
	duration  [requestKinds]prometheus.Observer
}

func newMetrics() *metrics {
	m := &metrics{
		connections: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "mds_ldap_connections", Help: "Open LDAP connections."}),
		dropped: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "mds_ldap_connections_dropped_total", Help: "LDAP connections that the server ended, by reason."}, []string{"reason"}),
		results: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "mds_ldap_requests_total", Help: "LDAP requests answered, by operation and result code."}, []string{"operation", "code"}),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "mds_ldap_request_duration_seconds", Help: "Time from an LDAP request to its result.",
			Buckets: prometheus.ExponentialBuckets(25e-6, 4, 10)}, []string{"operation"}),
	}
	for kind, request := range requests {
		m.succeeded[kind] = m.results.WithLabelValues(request.name, "0")
		m.duration[kind] = m.durations.WithLabelValues(request.name)
	}
	return m
}

func (m *metrics) observe(kind int, code dit.Code, took time.Duration) {
	m.duration[kind].Observe(took.Seconds())
	if code == dit.Success {
		m.succeeded[kind].Inc()
	} else {
		m.results.WithLabelValues(requests[kind].name, strconv.Itoa(int(code))).Inc()
	}
}

// Collectors returns the server's Prometheus metrics.
func (s *Server) Collectors() []prometheus.Collector {
	return []prometheus.Collector{s.metrics.connections, s.metrics.dropped, s.metrics.results, s.metrics.durations}
}

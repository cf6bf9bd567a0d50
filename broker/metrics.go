package broker

import "github.com/prometheus/client_golang/prometheus"

func newAnswerCounter() *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "mds_broker_answers_total", Help: "Placement queries answered, each round of a watch included.",
	}, []string{"status"})
}

// Collectors returns the broker's metrics, for the caller to register.
func (b *Broker) Collectors() []prometheus.Collector {
	gauge := func(name, help string, value func() int) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 {
			b.queue.mu.Lock()
			defer b.queue.mu.Unlock()
			return float64(value())
		})
	}
	return []prometheus.Collector{
		b.answers,
		gauge("mds_broker_searches_running", "Searches that have a core.", func() int { return len(b.queue.running) }),
		gauge("mds_broker_searches_waiting", "Hard searches that wait for a core.", func() int { return b.queue.waiting }),
		gauge("mds_broker_watches", "Placement queries being watched.", func() int { return len(b.watches) }),
	}
}

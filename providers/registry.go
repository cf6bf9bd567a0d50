package providers

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// Report names the built-in provider whose values clients write.
const Report = "report"

const (
	defaultTimeout  = 5 * time.Second
	defaultParallel = 16
	maxParallel     = 1024
)

// Config describes one provider of the configuration file.
type Config struct {
	// Name is what bindings call the provider.
	Name string
	// Kind is the name under which its Factory is registered.
	Kind string
	// Timeout bounds one call. The default is 5 s.
	Timeout time.Duration
	// Parallel bounds the calls that run at once. The default is 16.
	Parallel int
	// Dir is the folder of the configuration file.
	Dir string
	// Options decodes the provider's other keys into a struct with yaml tags,
	// and refuses unknown ones. Nil means that there are none.
	Options func(into any) error
}

// Decode fills a struct with the keys that are particular to the kind. A key
// that the struct lacks is an error.
func (c Config) Decode(into any) error {
	if c.Options == nil {
		return nil
	}
	return c.Options(into)
}

// Path resolves a path that is relative to the configuration file.
func (c Config) Path(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.Dir, path)
}

// Factory makes a provider of one kind. It should call [Config.Decode] even if
// the kind has no options, so that a misspelt key is noticed. It also runs when
// a configuration is only checked, so it should not contact anything.
type Factory func(Config) (Provider, error)

var registry = struct {
	sync.Mutex
	factories map[string]Factory
}{factories: map[string]Factory{}}

// Register adds a kind of provider. It panics if the name is taken.
func Register(kind string, factory Factory) {
	registry.Lock()
	defer registry.Unlock()
	if kind == "" || factory == nil {
		panic("providers: Register needs a kind and a factory")
	}
	if _, taken := registry.factories[kind]; taken || kind == Report {
		panic(fmt.Sprintf("providers: kind %q is registered twice", kind))
	}
	registry.factories[kind] = factory
}

func factoryOf(kind string) (Factory, error) {
	registry.Lock()
	defer registry.Unlock()
	if factory := registry.factories[kind]; factory != nil {
		return factory, nil
	}
	if kind == Report {
		return nil, errors.New(`"report" is built in: name it as an attribute's provider, without declaring it`)
	}
	known := slices.Sorted(maps.Keys(registry.factories))
	return nil, fmt.Errorf("unknown type %q; the types are %s", kind, strings.Join(known, ", "))
}

// Instance is a provider with the settings that are common to all kinds.
type Instance struct {
	// Config gives the name, kind, timeout and parallelism.
	Config   Config
	Provider Provider
}

// New makes the provider that config describes.
func New(config Config) (Instance, error) {
	fail := func(err error) (Instance, error) { return Instance{}, fmt.Errorf("provider %q: %w", config.Name, err) }
	factory, err := factoryOf(config.Kind)
	if err != nil {
		return fail(err)
	}
	if config, err = config.completed(); err != nil {
		return fail(err)
	}
	provider, err := factory(config)
	if err != nil {
		return fail(err)
	}
	return Instance{Config: config, Provider: provider}, nil
}

// completed checks the common settings and fills in their defaults.
func (c Config) completed() (Config, error) {
	switch {
	case c.Name == "":
		return c, errors.New("name is missing")
	case strings.ContainsFunc(c.Name, func(r rune) bool { return r <= ' ' }):
		return c, errors.New("name must be one word")
	case strings.EqualFold(c.Name, Report):
		return c, errors.New("this name belongs to the built-in provider")
	case c.Timeout < 0:
		return c, errors.New("timeout must be positive")
	case c.Parallel < 0 || c.Parallel > maxParallel:
		return c, fmt.Errorf("parallel must be from 1 to %d", maxParallel)
	}
	if c.Timeout == 0 {
		c.Timeout = defaultTimeout
	}
	if c.Parallel == 0 {
		c.Parallel = defaultParallel
	}
	return c, nil
}

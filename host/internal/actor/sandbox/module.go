package sandbox

import (
	"context"
	"errors"
	"fmt"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/brume-edge/brume/host/internal/actor/sandbox/meter"
)

// A Module is compiled code from which guests are made. It is safe for concurrent use.
type Module struct {
	// Each module has its own runtime, so that the collector can free the two together.
	runtime  wazero.Runtime
	compiled wazero.CompiledModule
	metered  bool
}

// newRuntimeConfig is a variable so that tests can run the interpreter on any platform.
var newRuntimeConfig = wazero.NewRuntimeConfig

// An exportCheck refuses a module that lacks what its user will call.
type exportCheck func(wazero.CompiledModule) error

func (s *Sandbox) compile(id digest, wasm []byte, through cache, check exportCheck) (*Module, error) {
	if err := checkHeader(wasm); err != nil {
		return nil, err
	}
	m := &Module{}
	var unmetered error
	err := through.with(id, func(dir string) error {
		var code []byte
		if code, unmetered = rewrite(wasm, dir); unmetered != nil && !errors.Is(unmetered, meter.ErrUnknown) {
			return unmetered
		}
		m.metered = unmetered == nil
		return m.load(code, dir)
	})
	if err != nil {
		return nil, invalid(err)
	}
	if err := check(m.compiled); err != nil {
		return nil, err
	}
	if err := m.link(); err != nil {
		return nil, err
	}
	if !m.metered {
		s.log.Warn("a module can't be metered, so it will run many times slower; build it for WebAssembly 2.0",
			"sha256", fmt.Sprintf("%x", id), "reason", unmetered)
	}
	return m, nil
}

// load validates and compiles code, through the cache in dir unless that is "".
func (m *Module) load(code []byte, dir string) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("the compiler failed: %v", r)
		}
	}()
	ctx := context.Background()
	config := newRuntimeConfig().WithDebugInfoEnabled(false)
	if !m.metered {
		config = config.WithCloseOnContextDone(true).
			WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling)
		ctx = experimental.WithFunctionListenerFactory(ctx, checkAtEntry)
	}
	if dir != "" {
		files, err := wazero.NewCompilationCacheWithDir(dir)
		if err != nil {
			return err
		}
		config = config.WithCompilationCache(files)
	}
	m.runtime = wazero.NewRuntimeWithConfig(ctx, config)
	m.compiled, err = m.runtime.CompileModule(ctx, code)
	return err
}

// checkAtEntry stops recursion in a module that isn't metered: wazero itself checks only in loops.
var checkAtEntry = experimental.FunctionListenerFactoryFunc(func(api.FunctionDefinition) experimental.FunctionListener {
	return experimental.FunctionListenerFunc(
		func(ctx context.Context, _ api.Module, _ api.FunctionDefinition, _ []uint64, _ experimental.StackIterator) {
			guestOf(ctx).checkStack()
			guestOf(ctx).checkDeadline()
		})
})

// link checks the module's imports, and gives its runtime those that it uses.
func (m *Module) link() error {
	offered, err := hostFunctions()
	if err != nil {
		return err
	}
	builders := map[string]wazero.HostModuleBuilder{}
	for _, wanted := range m.compiled.ImportedFunctions() {
		from, name, _ := wanted.Import()
		f, err := findImport(offered, wanted)
		if err != nil {
			return err
		}
		if builders[from] == nil {
			builders[from] = m.runtime.NewHostModuleBuilder(from)
		}
		builders[from].NewFunctionBuilder().WithGoModuleFunction(f, f.params, f.results).Export(name)
	}
	for _, builder := range builders {
		if _, err := builder.Instantiate(context.Background()); err != nil {
			return err
		}
	}
	return nil
}

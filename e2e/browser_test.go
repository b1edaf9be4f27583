package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// A browser is a tab of headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
	// console has the page's messages and exceptions, and the browser's complaints about it.
	console rig.Capture
}

func newBrowser(t *testing.T) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(rig.Need(t, "chromium")), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update",
			true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.StartTimeout(time.Minute))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)

	b := &browser{t: t, ctx: ctx}
	messages := chromedp.Console(ctx)
	go func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.Type != chromedp.ConsoleDebug {
				fmt.Fprintln(&b.console, m, m.URL)
			}
		}
	}()
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatalf("%v\nconsole: %s", err, b.console.String())
	}
}

// run runs JavaScript statements.
func (b *browser) run(script string) {
	b.t.Helper()
	if _, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](script+"; true")); err != nil {
		b.t.Fatalf("%s: %v", script, err)
	}
}

// until waits for a JavaScript expression to be true.
func (b *browser) until(expression string) {
	b.t.Helper()
	var err error
	if !rig.Until(func() (ok bool) {
		ok, err = chromedp.Run(b.ctx, chromedp.Evaluate[bool]("!!("+expression+")"))
		return ok
	}) {
		text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
		b.t.Fatalf("never true: %s (%v)\nconsole: %.1000s\npage: %.3000s", expression, err, b.console.String(), text)
	}
}

// sees waits for a visible element whose text matches a regular expression.
func (b *browser) sees(selector, pattern string) {
	b.t.Helper()
	b.until(fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => e.checkVisibility() && "+
		"RegExp(%q).test(e.textContent))", selector, pattern))
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.sees(selector, "")
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// doubleClick clicks twice in quick succession, as a mouse does.
func (b *browser) doubleClick(selector string) {
	b.t.Helper()
	b.sees(selector, "")
	b.run(fmt.Sprintf(`{
		const click = detail => document.querySelector(%q).dispatchEvent(new MouseEvent("click", {detail}));
		click(1);
		window.clicked = false;
		setTimeout(() => { click(2); window.clicked = true }, 300);
	}`, selector))
	b.until("clicked")
}

// lacks waits until no element that matches a selector is visible.
func (b *browser) lacks(selector string) {
	b.t.Helper()
	b.until(fmt.Sprintf("![...document.querySelectorAll(%q)].some(e => e.checkVisibility())", selector))
}

// choose picks the option of a menu that has a value.
func (b *browser) choose(selector, value string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`(menu => (menu.value = %q) === menu.value &&
		menu.dispatchEvent(new Event("input", {bubbles: true})))(document.querySelector(%q))`, value, selector))
}

// stillness turns off the animations, which cost much where there is no graphics card.
var stillness = &emulation.MediaFeature{Name: "prefers-reduced-motion", Value: "reduce"}

// open goes to a host's dashboard, and gives the token.
func (b *browser) open(url, token string) {
	b.t.Helper()
	b.emulate(1280, 1000, stillness)
	b.do(chromedp.Navigate(url))
	b.enter("#token", token)
}

// picture saves the whole page in the folder that $BRUME_PICTURES names, if it names one.
func (b *browser) picture(name string) {
	b.t.Helper()
	if dir := os.Getenv("BRUME_PICTURES"); dir != "" {
		png := must.Get(chromedp.Run(b.ctx, chromedp.FullScreenshot(100)))(b.t)
		must.OK(b.t, os.WriteFile(filepath.Join(dir, name+".png"), png, 0o600))
	}
}

// enter types over a field's text, and presses Enter.
func (b *browser) enter(selector, text string) {
	b.t.Helper()
	b.sees(selector, "")
	b.run(fmt.Sprintf("document.querySelector(%q).focus(); document.activeElement.select()", selector))
	b.do(chromedp.KeyEvent(text + "\r"))
}

// emulate sets the window's size, and the media features that a user can prefer.
func (b *browser) emulate(width, height int64, features ...*emulation.MediaFeature) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, height))
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia,
		emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		b.t.Fatal(err)
	}
}

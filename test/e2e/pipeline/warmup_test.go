package pipeline_test

import (
	"fmt"
	"maps"
	"testing"

	"github.com/gitopsd/gitopsd/test/e2e"
	"github.com/gitopsd/gitopsd/test/manifest"
)

func TestAfterAStartNoApplicationIsForgottenInTheQueue(t *testing.T) {
	c := e2e.Alone(t)
	const size = 24
	own := func(i int, color string) e2e.Files {
		return e2e.Files{fmt.Sprintf("app%d/own.yaml", i): manifest.ConfigMap(fmt.Sprint("own", i), "color", color)}
	}
	files := e2e.Files{"base/kustomization.yaml": "resources: [base.yaml]", "base/base.yaml": manifest.ConfigMap("base", "color", "red")}
	for i := range size {
		maps.Copy(files, own(i, "red"))
	}
	files["app0/kustomization.yaml"] = "resources: [own.yaml, ../base]"
	first := c.Commit(files)
	var apps []*e2e.App
	for i := range size {
		apps = append(apps, c.CreateApp(e2e.Suffix(fmt.Sprint(i)), e2e.Path(fmt.Sprint("app", i))))
	}
	for _, app := range apps {
		app.Wait(e2e.Deployed(first))
	}

	// Nothing in the specs tells of the base or of the drift, so those two wait their turn, and pushes interrupt the wait.
	c.Gitopsd.Kill()
	c.Commit(e2e.Files{"base/base.yaml": manifest.ConfigMap("base", "color", "blue")})
	c.Patch("ConfigMap", "own1", "data: {color: edited}")
	c.Restart()
	for i := 2; i < 6; i++ {
		c.Push(own(i, "blue"))
	}
	c.WaitField("ConfigMap", "base", "blue", "data", "color")
	c.WaitField("ConfigMap", "own1", "red", "data", "color")
	for _, app := range apps {
		app.Wait(e2e.Deployed(c.Head("main")))
	}
}

package diff

import (
	"os"
	"testing"

	"github.com/gitopsd/gitopsd/internal/jq"
)

func TestMain(m *testing.M) {
	jq.ServeIfChild()
	os.Exit(m.Run())
}

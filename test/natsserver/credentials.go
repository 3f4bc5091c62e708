package natsserver

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"github.com/gitopsd/gitopsd/test/must"
)

// StartWithCredentials returns a server that lets in only the holder of the credentials file.
func StartWithCredentials(t testing.TB) (_ *Server, file string) {
	t.Helper()
	public := func(key nkeys.KeyPair) string { return must.Get(key.PublicKey()) }
	operator, user := must.Get(nkeys.CreateOperator()), must.Get(nkeys.CreateUser())
	system, account := must.Get(nkeys.CreateAccount()), must.Get(nkeys.CreateAccount())

	accounts, withStreams := &server.MemAccResolver{}, jwt.NewAccountClaims(public(account))
	withStreams.Limits.JetStreamLimits = jwt.JetStreamLimits{DiskStorage: jwt.NoLimit, Streams: jwt.NoLimit, Consumer: jwt.NoLimit}
	for _, claims := range []*jwt.AccountClaims{withStreams, jwt.NewAccountClaims(public(system))} {
		must.Succeed(t, accounts.Store(claims.Subject, must.Get(claims.Encode(operator))))
	}
	token := must.Get(jwt.NewUserClaims(public(user)).Encode(account))
	file = filepath.Join(t.TempDir(), "user.creds")
	must.Succeed(t, os.WriteFile(file, must.Get(jwt.FormatUserConfig(token, must.Get(user.Seed()))), 0o600))
	return Start(t, func(o *server.Options) {
		o.TrustedKeys, o.AccountResolver, o.SystemAccount = []string{public(operator)}, accounts, public(system)
	}), file
}

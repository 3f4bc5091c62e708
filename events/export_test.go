package events

import (
	"context"
	"time"
)

// Connects tries a NATS link once. If it gets in, it stays until the context ends.
func Connects(ctx context.Context, link Link) bool {
	worked, _ := link.(*natsLink).connect(ctx, time.Now(), func(Message) {})
	return worked
}

package service

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/argoproj/notifications-engine/pkg/services"
	threaded "github.com/argoproj/notifications-engine/pkg/util/slack"
	slackapi "github.com/slack-go/slack"
	"golang.org/x/time/rate"

	"github.com/gitopsd/gitopsd/internal/platform/cache"
)

// slack uses the engine's threads with an HTTP client of its own. The engine's
// whole service has no time limit, and calls again at once after a Retry-After.
type slack services.SlackOptions

// slackOutages are the error codes of Slack's API that pass.
var slackOutages = []string{
	"ratelimited", "rate_limited", "internal_error", "service_unavailable", "request_timeout", "fatal_error",
}

type threadKey struct{ account, channel, groupingKey string }

// thread sends one message at a time, since the first must have its answer before another can reply to it.
type thread struct {
	sync.Mutex
	clientFor func(threaded.SlackClient) threadClient
}

type threadClient interface {
	SendMessage(ctx context.Context, channel, groupingKey string, broadcast bool,
		policy threaded.DeliveryPolicy, options []slackapi.MsgOption) error
}

var threads = cache.New[threadKey, *thread](4096)

func threadOf(key threadKey) *thread {
	state := threaded.NewState(rate.NewLimiter(rate.Inf, 1))
	fresh := &thread{clientFor: func(api threaded.SlackClient) threadClient {
		return threaded.NewThreadedClient(api, state)
	}}
	if key.groupingKey == "" {
		return fresh
	}
	known, _, _ := threads.PeekOrAdd(key, fresh)
	return cmp.Or(known, fresh)
}

func (s *slack) Send(ctx context.Context, m Message) error {
	var fields services.SlackNotification
	if err := decode(m.Fields, &fields, m.Warn); err != nil {
		return err
	}
	options, err := s.options(m.Text, fields)
	if err != nil {
		return err
	}
	address := strings.TrimRight(cmp.Or(s.ApiURL, slackapi.APIURL), "/") + "/"
	client := httpClient{account: address + s.Token, insecure: s.InsecureSkipVerify, settings: m.Settings}
	api := slackapi.New(s.Token, slackapi.OptionAPIURL(address), slackapi.OptionHTTPClient(client))

	thread := threadOf(threadKey{client.account, m.Recipient, fields.GroupingKey})
	thread.Lock()
	defer thread.Unlock()
	err = thread.clientFor(api).
		SendMessage(ctx, m.Recipient, fields.GroupingKey, fields.NotifyBroadcast, fields.DeliveryPolicy, options)
	reply, answered := errors.AsType[slackapi.SlackErrorResponse](err)
	if answered && !slices.Contains(slackOutages, reply.Err) {
		return &Refused{err}
	}
	return err
}

func (s *slack) options(text string, fields services.SlackNotification) ([]slackapi.MsgOption, error) {
	var attachments []slackapi.Attachment
	var blocks slackapi.Blocks
	err := cmp.Or(
		parseField("attachments", fields.Attachments, &attachments),
		parseField("blocks", fields.Blocks, &blocks),
	)
	if err != nil {
		return nil, err
	}
	options := []slackapi.MsgOption{
		slackapi.MsgOptionText(text, false),
		slackapi.MsgOptionAttachments(attachments...),
		slackapi.MsgOptionBlocks(blocks.BlockSet...),
	}
	if username := cmp.Or(fields.Username, s.Username); username != "" {
		options = append(options, slackapi.MsgOptionUsername(username))
	}
	if icon := cmp.Or(fields.Icon, s.Icon); strings.HasPrefix(icon, ":") {
		options = append(options, slackapi.MsgOptionIconEmoji(icon))
	} else if icon != "" {
		options = append(options, slackapi.MsgOptionIconURL(icon))
	}
	if s.DisableUnfurl {
		options = append(options, slackapi.MsgOptionDisableLinkUnfurl(), slackapi.MsgOptionDisableMediaUnfurl())
	}
	return options, nil
}

package kube

import (
	"bytes"
	"context"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// List reads one page of a collection; with no limit in the options, all of it.
func (c *Client) List(
	ctx context.Context, res Resource, namespace string, options metav1.ListOptions,
) ([]*Object, metav1.ListMeta, error) {
	return c.list(ctx, res, WatchOptions{Namespace: namespace}, options)
}

// ListMetadata is List for callers that need only each object's metadata.
func (c *Client) ListMetadata(
	ctx context.Context, res Resource, namespace string, options metav1.ListOptions,
) ([]*Object, metav1.ListMeta, error) {
	return c.list(ctx, res, WatchOptions{Namespace: namespace, MetadataOnly: true}, options)
}

// list decodes and trims the objects one at a time. A server may ignore a page's limit, and its
// reply can be far larger than what is kept of it.
func (c *Client) list(
	ctx context.Context, res Resource, scope WatchOptions, options metav1.ListOptions,
) (objects []*Object, meta metav1.ListMeta, err error) {
	request := withListOptions(c.Request("GET", res, scope.Namespace, ""), options)
	if scope.MetadataOnly {
		request = request.SetHeader("Accept", acceptMetadataList)
	}
	ctx, done, err := c.begin(ctx, request)
	if err != nil {
		return nil, meta, err
	}
	defer done()
	body, err := request.Stream(ctx)
	if err != nil {
		return nil, meta, err
	}
	defer body.Close()
	err = decodeList(jsontext.NewDecoder(body, JSONOptions), &meta, func(obj *Object) {
		obj.nameKind(res)
		if scope.Trim != nil {
			scope.Trim(obj)
		}
		objects = append(objects, obj)
	})
	if err != nil {
		return nil, meta, fmt.Errorf("reading the list of %s: %w", res.Plural, err)
	}
	return objects, meta, nil
}

// decodeList reads up to the closing brace, so that a reply which is cut short is never taken for a whole list.
func decodeList(decoder *jsontext.Decoder, meta *metav1.ListMeta, each func(*Object)) error {
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() != '}' {
		var field jsontext.Token
		field, err = decoder.ReadToken()
		switch {
		case err != nil:
		case field.String() == "metadata":
			err = json.UnmarshalDecode(decoder, meta)
		case field.String() == "items":
			err = decodeItems(decoder, each)
		default:
			err = decoder.SkipValue()
		}
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return err
}

func decodeItems(decoder *jsontext.Decoder, each func(*Object)) error {
	// An empty list may be null.
	if open, err := decoder.ReadToken(); err != nil || open.Kind() == 'n' {
		return err
	}
	for decoder.PeekKind() != ']' {
		item, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		obj, err := decodeObject(item.Clone())
		if err != nil {
			return err
		}
		each(obj)
	}
	_, err := decoder.ReadToken()
	return err
}

// nameKind adds apiVersion and kind, which the items of a built-in kind's list lack.
func (o *Object) nameKind(res Resource) {
	if o.Kind != "" {
		return
	}
	o.APIVersion, o.Kind = res.APIVersion(), res.Kind
	rest := bytes.TrimSpace(o.JSON)[1:]
	o.JSON = append(fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,`, o.APIVersion, o.Kind), rest...)
}

func withListOptions(request *rest.Request, options metav1.ListOptions) *rest.Request {
	return request.SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

package config

import (
	"strconv"

	"github.com/pelletier/go-toml/v2/unstable"
)

// A place is where a key first stands in the file. The TOML decoder gives only
// values; places add their lines and their order.
type place struct {
	offset int
	inside map[string]*place // by key, or by index in a list of tables
}

// locate finds the place of every key in text, which is valid TOML.
func locate(text []byte) *place {
	root := &place{offset: -1}
	current := root
	lists := map[*place]*place{} // the latest entry of each [[list]]

	var parser unstable.Parser
	for parser.Reset(text); parser.NextExpression(); {
		expression := parser.Expression()
		if expression.Kind == unstable.KeyValue {
			current.addPair(expression)
			continue
		}
		current = root
		for key := expression.Key(); key.Next(); {
			if entry, ok := lists[current]; ok {
				current = entry
			}
			current = current.enter(string(key.Node().Data), key.Node())
			if key.IsLast() && expression.Kind == unstable.ArrayTable {
				lists[current] = current.enter(strconv.Itoa(len(current.inside)), key.Node())
				current = lists[current]
			}
		}
	}
	return root
}

func (p *place) enter(key string, node *unstable.Node) *place {
	if p.inside == nil {
		p.inside = map[string]*place{}
	}
	if p.inside[key] == nil {
		p.inside[key] = &place{offset: int(node.Raw.Offset)}
	}
	return p.inside[key]
}

func (p *place) addPair(pair *unstable.Node) {
	for key := pair.Key(); key.Next(); {
		p = p.enter(string(key.Node().Data), key.Node())
	}
	p.addValue(pair.Value())
}

func (p *place) addValue(value *unstable.Node) {
	for i, children := 0, value.Children(); children.Next(); i++ {
		switch child := children.Node(); child.Kind {
		case unstable.KeyValue:
			p.addPair(child)
		case unstable.InlineTable:
			p.enter(strconv.Itoa(i), child).addValue(child)
		}
	}
}

// of returns the place of key inside p. A key that is absent gets p's line.
func (p *place) of(key string) *place {
	if inner := p.inside[key]; inner != nil {
		return inner
	}
	return &place{offset: p.offset}
}

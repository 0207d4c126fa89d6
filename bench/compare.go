package main

import (
	"fmt"
	"log"
	"slices"
	"strings"
	"syscall"
)

// A unit also says which way is better.
type unit struct {
	name   string
	isRate bool
}

var (
	perSecond    = unit{"/s", true}
	megabytes    = unit{" MB/s", true}
	milliseconds = unit{" ms", false}
)

// A reading is the result of one turn.
type reading struct {
	value    float64
	resident int64 // the server's peak, in bytes; 0 if not measured
}

// A contender starts afresh for each turn.
type contender struct {
	name   string
	target float64 // postern's figure over this one's; 0 for none
	turn   func() (reading, error)
}

// compare gives postern and each peer their turns, and adds a row for each peer.
func (b *bench) compare(work string, u unit, postern func() (reading, error), peers ...contender) error {
	if !strings.Contains(work, b.only) {
		return nil
	} else if b.only != "" {
		peers = nil
	}
	all := append([]contender{{name: "postern", turn: postern}}, peers...)
	values, resident := make([][]float64, len(all)), int64(0)
	for range b.rounds {
		for i, c := range all {
			syscall.Sync() // so that nobody pays for the last one's writes
			r, err := c.turn()
			if err != nil {
				return fmt.Errorf("%s, %s: %w", work, c.name, err)
			}
			log.Printf("%s: %s: %s%s", work, c.name, figure(r.value), u.name)
			if values[i] = append(values[i], r.value); i == 0 {
				resident = max(resident, r.resident)
			}
		}
	}

	ours := median(values[0])
	own := figure(ours) + u.name
	if resident > 0 {
		own += fmt.Sprintf(" in %d MB", resident/1e6)
	}
	b.table.heads = []string{"Work", "postern", "Against", "Its figure", "Ratio", "Target"}
	if len(peers) == 0 {
		b.table.add(work, own, "", "", "", "")
	}
	for i, peer := range peers {
		theirs := median(values[i+1])
		ratio, target := ours/theirs, ""
		if peer.target > 0 {
			target = verdict(fmt.Sprintf("%g×", peer.target), ratio, peer.target, u.isRate)
		}
		b.table.add(work, own, peer.name, figure(theirs)+u.name, fmt.Sprintf("%.2f×", ratio), target)
		work, own = "", ""
	}
	return nil
}

// limit adds a row for a figure that has a ceiling and no peer.
func (b *bench) limit(work string, value, ceiling float64, unit string) {
	b.table.heads = []string{"Work", "postern", "Against", "Its figure", "Ratio", "Target"}
	b.table.add(work, figure(value)+unit, "", "", "", verdict(figure(ceiling)+unit, value, ceiling, false))
}

func verdict(target string, value, bound float64, higherIsBetter bool) string {
	sign, met := "≥", value >= bound
	if !higherIsBetter {
		sign, met = "≤", value <= bound
	}
	if met {
		return fmt.Sprintf("%s %s: met", sign, target)
	}
	return fmt.Sprintf("%s %s: **missed**", sign, target)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

package main

import (
	"fmt"
	"html"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

type table struct {
	heads []string
	rows  [][]string
}

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

func (t *table) markdown() string {
	var text strings.Builder
	fmt.Fprintf(&text, "| %s |\n%s|\n", strings.Join(t.heads, " | "), strings.Repeat("|---", len(t.heads)))
	for _, row := range t.rows {
		fmt.Fprintf(&text, "| %s |\n", strings.Join(row, " | "))
	}
	return text.String()
}

// figure keeps three digits: the machine is no steadier than that.
func figure(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	return humanize.Commaf(rounded)
}

// updatePage replaces the suite's table, between <!-- name --> and
// <!-- end -->, and draws the chart again from all of the page's tables.
func updatePage(path, name string, t table) error {
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	start, end := "<!-- "+name+" -->\n", "<!-- end -->"
	before, rest, started := strings.Cut(string(page), start)
	_, after, ended := strings.Cut(rest, end)
	if !started || !ended {
		return fmt.Errorf("%s has no place for the %s table", path, name)
	}
	text := before + start + t.markdown() + end + after
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(filepath.Dir(path), "images", "performance.svg"), []byte(chart(barsIn(text))), 0o644)
}

type bar struct {
	label string
	ratio float64
}

// barsIn finds the rows that hold postern against another product.
func barsIn(page string) (bars []bar) {
	var work string
	for line := range strings.Lines(page) {
		cells := strings.Split(strings.TrimPrefix(line, "|"), "|")
		if len(cells) != 7 {
			continue
		}
		if first := strings.TrimSpace(cells[0]); first != "" {
			work = first
		}
		peer := strings.TrimSpace(cells[2])
		ratio, err := strconv.ParseFloat(strings.Trim(cells[4], " ×"), 64)
		for _, product := range []string{"NATS", "Redis", "Postfix", "net/mail"} {
			if err == nil && strings.Contains(peer, product) {
				bars = append(bars, bar{work + ", against " + peer, ratio})
			}
		}
	}
	return bars
}

// chart draws each ratio as a bar from 1×, on a logarithmic scale.
func chart(bars []bar) string {
	const width, rowHeight, top, origin, perDoubling = 860, 22, 34, 560, 52
	height := top + rowHeight*len(bars) + 10
	x := func(ratio float64) float64 { return origin + perDoubling*math.Log2(ratio) }
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12" fill="#222">`+"\n", width, height)
	fmt.Fprintf(&svg, `<rect width="%d" height="%d" fill="#fff"/>`+"\n", width, height)
	for _, tick := range []float64{0.5, 1, 2, 4, 8, 16} {
		fmt.Fprintf(&svg, `<path d="M%.0f %d V%d" stroke="#ddd"/><text x="%.0[1]f" y="20" text-anchor="middle">%[4]g×</text>`+"\n", x(tick), top-8, height-6, tick)
	}
	for i, b := range bars {
		y, colour := top+i*rowHeight, "#2f7d5b"
		if b.ratio < 1 {
			colour = "#b5482f"
		}
		left, right := min(x(b.ratio), origin), max(x(b.ratio), origin)
		fmt.Fprintf(&svg, `<text x="12" y="%d">%s</text><rect x="%.1f" y="%d" width="%.1f" height="14" fill="%s"/><text x="%.1f" y="%[1]d">%.1[8]f×</text>`+"\n",
			y+11, html.EscapeString(b.label), left, y, right-left, colour, right+5, b.ratio)
	}
	return svg.String() + "</svg>\n"
}

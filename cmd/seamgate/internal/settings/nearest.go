package settings

import (
	"math"
	"strings"
)

// nearest returns the candidate that was most likely meant, and how many edits
// away it is. One that holds the word, or is held in it, comes first: "key" is
// short for key-file, though fewer edits make it "dir".
func nearest(word string, candidates []string) (best string, edits int) {
	bestCost := math.MaxInt
	for _, candidate := range candidates {
		distance := editDistance(word, candidate)
		cost := 100 * distance
		if len(word) > 2 && (strings.Contains(candidate, word) || strings.Contains(word, candidate)) {
			cost = min(cost, 200+distance)
		}
		if cost < bestCost {
			best, edits, bestCost = candidate, distance, cost
		}
	}
	return best, edits
}

// editDistance is Levenshtein's.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

package member

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/perkey/perkey/internal/kafka"
)

type unlimitedReader struct{ kafka.Reader }

func (unlimitedReader) Limit(int, int) {}

const testBudget = 64 << 20

// fetchCosts returns what each poll of an endless backlog costs. Like a client, it asks for each fetch before the poller
// has seen the one before.
func fetchCosts(partitions int32, costPerByte, needed int64) (costs []int64) {
	p := &poller{member: &Member{config: Config{Budget: testBudget}}, reader: unlimitedReader{}, reading: map[int32]*epoch{}}
	p.ration = math.MaxInt
	for number := range partitions {
		p.reading[number] = nil
	}
	p.limit(4 * minFetchBytes)
	for asked := p.fetchBytes; len(costs) < 20; {
		cost := int64(asked) * costPerByte
		costs, asked = append(costs, cost), p.fetchBytes
		p.adapt(cost, needed)
	}
	return costs
}

func TestFetchesGrowToNearlyTheirShareOfTheBudgetAndNoFurther(t *testing.T) {
	for name, c := range map[string]struct {
		partitions    int32
		needed, share int64
	}{
		"one partition":                    {1, math.MaxInt64, testBudget / 8},
		"one that needs little":            {1, 1, testBudget / 32},
		"many partitions":                  {1000, math.MaxInt64, testBudget / 2},
		"many, of which each needs little": {1000, 1, testBudget / 2},
	} {
		for _, costPerByte := range []int64{2, 3, 20} {
			costs := fetchCosts(c.partitions, costPerByte, c.needed)
			for _, cost := range costs {
				assert.LessOrEqual(t, cost, c.share*11/10, name)
			}
			assert.GreaterOrEqual(t, costs[len(costs)-1], c.share*3/4, name)
		}
	}
}

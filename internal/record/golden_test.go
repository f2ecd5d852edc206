package record

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

func TestACallHasTheBytesThatTheCLibraryIsTestedOn(t *testing.T) {
	golden, err := os.ReadFile("../../libseamgate/test/golden.txt")
	line := fmt.Sprintf("\ncall %x%x\n", head(header{typ: typeCall, length: 5, id: 258, timeout: time.Second}), "hello")
	if err != nil || !strings.Contains(string(golden), line) {
		t.Fatalf("the file lacks %q: %v", line, err)
	}
}

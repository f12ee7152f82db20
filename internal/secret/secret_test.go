package secret_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/secret"
)

func TestValueNeverPrints(t *testing.T) {
	holder := struct{ Token secret.Value }{"hunter22"}
	encoded, err := json.Marshal(holder)
	if err != nil {
		t.Fatal(err)
	}
	if text := fmt.Sprintf("%v %+v %#v %q %s", holder, holder, holder, holder.Token, encoded); strings.Contains(text, "hunter22") {
		t.Errorf("leaked: %s", text)
	}
}

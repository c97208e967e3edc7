package kafkarig

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/lockedfile"
)

//go:embed pom.xml
var pom string

// jvm starts Java programs with Kafka on their class path.
type jvm struct {
	java, classPath string
}

func findJVM(ctx context.Context) (jvm, error) {
	java, err := exec.LookPath("java")
	if err != nil {
		return jvm{}, fmt.Errorf("real Kafka needs Java 17 or later; install it (Debian: default-jre-headless): %w", err)
	}
	classPath, err := resolveClassPath(ctx, pom)
	return jvm{java: java, classPath: classPath}, err
}

func (j jvm) command(ctx context.Context, flags []string, mainClass string, args ...string) *exec.Cmd {
	common := []string{"-cp", j.classPath, "-XX:-UsePerfData", "-Djava.net.preferIPv4Stack=true"}
	cmd := exec.CommandContext(ctx, j.java, slices.Concat(common, flags, []string{mainClass}, args)...)
	DieWithParent(cmd)
	return cmd
}

// resolveClassPath asks Maven only if no earlier answer for this pom still holds.
func resolveClassPath(ctx context.Context, pom string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(pom))
	dir := filepath.Join(cache, "perkey", fmt.Sprintf("kafka-%x", sum[:8]))
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	// Test binaries start side by side, and Maven's local repository is not safe for concurrent downloads.
	unlock, err := lockedfile.MutexAt(filepath.Join(dir, "lock")).Lock()
	if err != nil {
		return "", err
	}
	defer unlock()

	file := filepath.Join(dir, "classpath")
	if classPath, err := readClassPath(file); err == nil {
		return classPath, nil
	}
	mvn, err := exec.LookPath("mvn")
	if err != nil {
		return "", fmt.Errorf("fetching Kafka needs Maven; install it (Debian: maven): %w", err)
	}
	if err := os.WriteFile(filepath.Join(dir, "pom.xml"), []byte(pom), 0o600); err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, mvn, "-B", "-q", "dependency:build-classpath", "-Dmdep.outputFile=classpath.new")
	cmd.Dir = dir
	DieWithParent(cmd)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("fetching Kafka with Maven: %w\n%s", err, out)
	}
	if err := os.Rename(file+".new", file); err != nil {
		return "", err
	}
	return readClassPath(file)
}

func readClassPath(file string) (string, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	classPath := strings.TrimSpace(string(data))
	for jar := range strings.SplitSeq(classPath, string(os.PathListSeparator)) {
		if _, err := os.Stat(jar); err != nil {
			return "", err
		}
	}
	return classPath, nil
}

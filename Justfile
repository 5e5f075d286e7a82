# List the recipes.
default:
    @just --list --unsorted

# Build bin/opsmesh and bin/opsmesh-node.
build:
    CGO_ENABLED=0 go build -o bin/opsmesh ./cmd/console
    CGO_ENABLED=0 go build -o bin/opsmesh-node ./cmd/node

# Open the console on a whole mesh on loopback.
demo:
    go run ./cmd/console demo

# Run the tests that need only Go.
test:
    go test ./...

# Play the scenarios whose names match.
scenario pattern:
    go test ./fixtures/scenarios -count=1 -tags integration -run 'Test(Scenarios|Integration)/{{ pattern }}'

# Run the tests under the race detector.
race:
    go test -race ./...

# Run the tests that need root or other programs, which .ci/install provides.
integration:
    go test -tags integration -run Integration ./...

# Vet and lint all code, and check that the console builds for macOS and Windows.
lint:
    go vet -tags integration ./...
    golangci-lint run
    GOOS=darwin GOARCH=arm64 go build -o /dev/null ./cmd/console
    GOOS=windows go build -o /dev/null ./cmd/console

# Measure the built programs.
bench *args:
    go run ./fixtures/bench {{ args }}

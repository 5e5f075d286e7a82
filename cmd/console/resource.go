package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"opsmesh/fsm/catalog"
	"opsmesh/fsm/reaction"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/spec/meta"
	"opsmesh/fsm/spec/param"
	"opsmesh/fsm/spec/yamldoc"
	"opsmesh/mesh/client"
	"opsmesh/mesh/schema"
)

// applied is a change and, in a dry run of a rulebook, what that would have done.
type applied struct {
	catalog.Change
	Reactions []reaction.Reaction `json:"reactions,omitempty"`
}

func (a *app) applyCommand() *cobra.Command {
	var paths []string
	var request schema.Apply
	var since param.Duration
	rulebooks := rulebookFlags{request: &request}
	cmd := a.writes("apply -f FILE|DIR|-", "Store resources, all or nothing", cobra.NoArgs, func(ctx context.Context, mesh *client.Client, _ []string) (err error) {
		if since > 0 && !request.DryRun {
			return misuse{errors.New("--since needs --dry-run: a rulebook never acts on past events")}
		}
		if err := rulebooks.read(ctx, mesh); err != nil {
			return err
		}
		if request.Files, err = readResourceFiles(paths); err != nil {
			return err
		}
		results, err := a.apply(ctx, mesh, request, since)
		return show(a, results, err, func() {
			for _, result := range results {
				a.printChange(result.Change, request.DryRun)
				for _, r := range result.Reactions {
					a.printReaction(r)
				}
			}
		})
	})
	flags := cmd.Flags()
	flags.StringArrayVarP(&paths, "file", "f", nil, "a YAML `file`, a folder of them, or - for standard input; may be repeated")
	rulebooks.add(flags)
	flags.BoolVar(&request.DryRun, "dry-run", false, "check the resources, and show what would change and what rulebooks would have done")
	flags.Var(&since, "since", "how far back a dry run tries rulebooks on stored events (default: 1h)")
	_ = cmd.MarkFlagRequired("file") // defined just above
	return cmd
}

func (a *app) apply(ctx context.Context, mesh *client.Client, request schema.Apply, since param.Duration) ([]applied, error) {
	changes, err := mesh.Apply(ctx, request)
	var rehearsal schema.Rehearsal
	if request.DryRun && slices.ContainsFunc(changes, func(c catalog.Change) bool { return c.Kind == spec.KindRulebook }) {
		rehearsal, err = mesh.Rehearse(ctx, schema.Rehearse{Files: request.Files, Defaults: request.Defaults, Since: since})
		if err == nil && !rehearsal.Complete {
			a.notef("the dry run stopped at event %d, with %d reactions: narrow it with --since", rehearsal.Through, len(rehearsal.Reactions))
		}
	}
	results := make([]applied, len(changes))
	for i, change := range changes {
		results[i].Change = change
		for _, r := range rehearsal.Reactions {
			if change.Kind == spec.KindRulebook && r.Rulebook == change.Name {
				results[i].Reactions = append(results[i].Reactions, r)
			}
		}
	}
	return results, err
}

func (a *app) printChange(change catalog.Change, dryRun bool) {
	if dryRun {
		change.Action += " (dry run)"
	}
	a.printf("%s/%s %s", change.Kind, change.Name, change.Action)
	a.printRulebookNews(change)
	a.printVerbatim(change.Diff)
}

func readResourceFiles(paths []string) ([]yamldoc.File, error) {
	var files []yamldoc.File
	for _, path := range paths {
		names := []string{path}
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			if names, err = resourceFilesIn(path); err != nil {
				return nil, err
			}
		}
		for _, name := range names {
			content, err := client.ReadText(name)
			if err != nil {
				return nil, err
			}
			if name == "-" {
				name = "stdin"
			}
			files = append(files, yamldoc.File{Name: name, Content: content})
		}
	}
	return files, nil
}

// resourceFilesIn looks in subfolders too, but not at hidden names.
func resourceFilesIn(dir string) (names []string, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		switch hidden := path != "." && strings.HasPrefix(filepath.Base(path), "."); {
		case err != nil:
			return err
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
			names = append(names, filepath.Join(dir, path))
		}
		return nil
	})
	if err == nil && len(names) == 0 {
		err = fmt.Errorf("%s holds no .yaml, .yml or .json file", dir)
	}
	return names, err
}

func (a *app) getCommand() *cobra.Command {
	cmd := a.reads("get KIND [NAME]", "List resources, or print one as it can be applied", cobra.RangeArgs(1, 2), func(ctx context.Context, mesh *client.Client, args []string) error {
		if len(args) == 2 {
			resource, err := mesh.Resource(ctx, args[0], args[1])
			a.format = cmp.Or(a.format, formatYAML)
			return show(a, resource, err, nil)
		}
		resources, err := mesh.Resources(ctx, args[0])
		return list(a, resources, err, "KIND,NAME,DESCRIPTION", func(resource json.RawMessage) []string {
			var header meta.Header
			_ = json.Unmarshal(resource, &header) // every resource has one
			return []string{string(header.Kind), header.Name, header.Description}
		})
	})
	cmd.Long = cmd.Short + ".\nThe kinds are " + joined(spec.Kinds) + "."
	return cmd
}

func (a *app) deleteCommand() *cobra.Command {
	return a.writes("delete KIND NAME", "Delete a resource", cobra.ExactArgs(2), func(ctx context.Context, mesh *client.Client, args []string) error {
		change, err := mesh.DeleteResource(ctx, args[0], args[1])
		return show(a, change, err, func() { a.printChange(change, false) })
	})
}

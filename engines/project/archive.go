package project

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
)

const maxDownload = 4 * MaxPacked

func (f *fetcher) archive() (revision string, err error) {
	source, err := f.open()
	if err != nil {
		return "", err
	}
	defer source.Close()
	data, err := io.ReadAll(io.LimitReader(source, maxDownload+1))
	if err != nil {
		return "", err
	} else if len(data) > maxDownload {
		return "", errTooLarge
	}
	if err := extract(f.dir, func(e *extractor) error { return e.fromArchive(data) }); err != nil {
		return "", fmt.Errorf("unpacking the archive: %w", err)
	}
	// Release archives wrap their files in one folder.
	if entries, err := os.ReadDir(f.dir); err == nil && len(entries) == 1 && entries[0].IsDir() {
		f.dir = filepath.Join(f.dir, entries[0].Name())
	}
	return "sha256:" + Digest(data), nil
}

func (f *fetcher) open() (io.ReadCloser, error) {
	if path := strings.TrimPrefix(f.URL, "file://"); filepath.IsAbs(path) {
		return os.Open(path)
	}
	request, err := http.NewRequestWithContext(f.ctx, http.MethodGet, f.URL, nil)
	if err != nil {
		return nil, err
	}
	if f.password != "" {
		request.SetBasicAuth(f.Username, f.password)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("%s answered %s", f.URL, response.Status), response.Body.Close())
	}
	return response.Body, nil
}

func (e *extractor) fromArchive(data []byte) error {
	stream := bytes.NewReader(data)
	switch {
	case bytes.HasPrefix(data, []byte("PK")):
		return e.fromZip(stream)
	case bytes.HasPrefix(data, []byte("\x1f\x8b")):
		inflated, err := gzip.NewReader(stream)
		if err != nil {
			return err
		}
		return e.fromTar(inflated)
	case bytes.HasPrefix(data, []byte("BZh")):
		return e.fromTar(bzip2.NewReader(stream))
	case len(data) > 262 && string(data[257:262]) == "ustar":
		return e.fromTar(stream)
	}
	return errors.New("it is no zip, tar, tar.gz or tar.bz2")
}

func (e *extractor) fromZip(stream *bytes.Reader) error {
	archive, err := zip.NewReader(stream, stream.Size())
	if err != nil {
		return err
	}
	for _, file := range archive.File {
		if err := e.writeZipped(file); err != nil {
			return err
		}
	}
	return nil
}

func (e *extractor) writeZipped(file *zip.File) error {
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	var link []byte
	if file.Mode().Type() == fs.ModeSymlink {
		link, _ = io.ReadAll(io.LimitReader(content, 4096)) // a link to nothing harms nothing
	}
	header, err := tar.FileInfoHeader(file.FileInfo(), string(link))
	if err != nil {
		return err
	}
	header.Name = strings.ReplaceAll(file.Name, `\`, "/")
	return e.write(header, content)
}

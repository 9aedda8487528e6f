package testprog

import "fmt"

// DebianPHP is the PHP that tests use unless they are given others.
const DebianPHP = "/usr/bin/php8.2"

// PHPPages returns a command in which PHP renders that many pages, as a small web application would.
// It needs no extension, so options for opcache may follow its first word.
func PHPPages(php string, pages int) []string {
	return []string{php, Testdata("php", "pages.php"), fmt.Sprint(pages)}
}

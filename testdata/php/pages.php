<?php
// A small web application: it routes a request, loads and sorts records, and fills in a template.
// As a command, it takes how many pages to render.
namespace Shop;

final class Product implements \JsonSerializable {
    function __construct(public readonly int $id, public readonly string $title, public readonly float $price, public readonly array $tags) {}

    function jsonSerialize(): array {
        return ['id' => $this->id, 'title' => $this->title, 'price' => $this->price, 'tags' => $this->tags];
    }
    function slug(): string {
        return trim(preg_replace('/[^a-z0-9]+/', '-', strtolower($this->title)), '-');
    }
}

final class Catalog implements \IteratorAggregate {
    private const WORDS = ['Red', 'Oak & Iron', 'Lamp', 'Folding', 'Table', '"Deluxe"', 'Chair', 'Wool', 'Rug', 'Small', 'Shelf'];

    function __construct(private int $seed, private int $size) {}

    private function word(int $n): string {
        return self::WORDS[crc32("$this->seed/$n") % count(self::WORDS)];
    }
    function getIterator(): \Generator {
        for ($id = 1; $id <= $this->size; $id++) {
            $words = array_map($this->word(...), range(3 * $id, 3 * $id + 2));
            yield new Product($id, implode(' ', $words), ($id * 7919 + $this->seed) % 50000 / 100, array_unique($words));
        }
    }
}

final class Template {
    function __construct(private string $text) {}

    function render(array $values): string {
        return preg_replace_callback('/\{\{\s*(\w+)\s*\}\}/', fn ($match) => htmlspecialchars((string) $values[$match[1]]), $this->text);
    }
}

final class Listing {
    private function distance(string $a, string $b): int {
        $row = range(0, strlen($b));
        for ($i = 1; $i <= strlen($a); $i++) {
            $next = [$i];
            for ($j = 1; $j <= strlen($b); $j++) {
                $next[] = min($row[$j] + 1, $next[$j - 1] + 1, $row[$j - 1] + ($a[$i - 1] === $b[$j - 1] ? 0 : 1));
            }
            $row = $next;
        }
        return end($row);
    }
    function __invoke(array $request): string {
        $products = iterator_to_array(new Catalog($request['page'], 120));
        $scores = [];
        foreach ($products as $product) {
            $scores[$product->id] = $this->distance($request['query'], $product->slug());
        }
        usort($products, fn ($a, $b) => [$scores[$a->id], $a->price] <=> [$scores[$b->id], $b->price]);
        $row = new Template('<li><a href="/p/{{ slug }}">{{ title }}</a> {{ price }}</li>');
        $html = '';
        foreach (json_decode(json_encode($products), true) as $at => $fields) {
            $html .= $row->render(['slug' => $products[$at]->slug(), 'price' => number_format($fields['price'], 2)] + $fields);
        }
        return "<ul>$html</ul>";
    }
}

function serve(int $page): string {
    $layers = [
        fn ($request, $next) => $next($request + ['query' => 'oak-table']),
        function ($request, $next) {
            $body = $next($request);
            return $body . '<!-- ' . hash('sha256', $body) . ' -->';
        },
    ];
    $handler = array_reduce($layers, fn ($next, $layer) => fn ($request) => $layer($request, $next), new Listing);
    return $handler(['page' => $page]);
}

if (PHP_SAPI == 'cli') {
    for ($page = 0; $page < $argv[1]; $page++) {
        serve($page);
    }
} else {
    echo serve(random_int(0, 999)), "done\n";
}

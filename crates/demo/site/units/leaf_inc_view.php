<?php

declare(strict_types=1);

namespace LEAF_INC_VIEW;

/**
 * Renders a module's template. Values of $text are escaped, those of $html are not.
 *
 * @param array<string, scalar|null> $text
 * @param array<string, string> $html
 */
function RenderTemplate(string $module, string $template, array $text = [], array $html = []): string
{
    $values = [];
    foreach (array_map(EscapeHtml(...), $text) + $html as $key => $value) {
        $values['{' . strtoupper($key) . '}'] = $value;
    }

    return strtr(LoadTemplate(strtolower($module), $template), $values);
}

/**
 * Renders a template once for each row.
 *
 * @param list<array<string, scalar|null>> $rows
 */
function RenderRows(string $module, string $template, array $rows): string
{
    return implode(array_map(static fn (array $row): string => RenderTemplate($module, $template, $row), $rows));
}

function LoadTemplate(string $module, string $name): string
{
    $source = (string) file_get_contents('templates/' . MELBIS_TEMPLATE . "/units/$module/$name.htm");
    $expandInclude = /** @param array<string> $tag */ static fn (array $tag): string => LoadTemplate($module, strtolower($tag[1]));

    return (string) preg_replace_callback('/\{\^(\w+)\}/', $expandInclude, $source);
}

/** Braces are escaped too, or the parser would run a tag that a visitor typed. */
function EscapeHtml(string|int|float|bool|null $text): string
{
    return str_replace('{', '&#123;', htmlspecialchars((string) $text));
}

function FormatPrice(string|float|null $euros): string
{
    return '€' . number_format(floatval($euros), 2);
}

/**
 * Returns the field $name of $request; '' if it is absent, an array, or not UTF-8.
 *
 * @param array<mixed> $request
 */
function GetField(array $request, string $name): string
{
    $value = is_string($request[$name] ?? null) ? $request[$name] : '';

    return preg_match('//u', $value) ? trim($value) : '';
}

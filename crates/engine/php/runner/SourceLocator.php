<?php

declare(strict_types=1);

namespace MelbisMcp;

/** Formats source locations as `path:line`, with paths relative to the site root. */
final class SourceLocator
{
    private const MAX_EXITS = 5;
    /** Errors raised in these files are attributed to the calling code. */
    private const RUNTIME_PATH_PATTERN = '~^(core/|mcp-engine/|units/melbis\.php$)~';

    private readonly string $siteRoot;

    public function __construct(string $siteDirectory)
    {
        $this->siteRoot = $siteDirectory . DIRECTORY_SEPARATOR;
    }

    public function stripSiteRoot(string $text): string
    {
        return str_replace($this->siteRoot, '', $text);
    }

    /**
     * Returns the location of the innermost frame in the owner's code, or else of the innermost in the site.
     *
     * @param iterable<array{file?: string, line?: int, ...}> $frames
     */
    public function locateInFrames(iterable $frames): ?string
    {
        $innermost = null;
        foreach ($frames as $frame) {
            $path = $this->toRelativePath($frame['file'] ?? '');
            if ($path === null) {
                continue;
            }
            $location = $path . ':' . ($frame['line'] ?? 0);
            if (preg_match(self::RUNTIME_PATH_PATTERN, $path) !== 1) {
                return $location;
            }
            $innermost ??= $location;
        }
        return $innermost;
    }

    /**
     * Lists the `exit` statements in the owner's $files, because PHP does not report which one ran.
     *
     * @param list<string> $files
     */
    public function locateExits(array $files): ?string
    {
        $locations = [];
        foreach ($files as $file) {
            $path = $this->toRelativePath($file);
            if ($path === null || preg_match(self::RUNTIME_PATH_PATTERN, $path) === 1) {
                continue;
            }
            foreach (\PhpToken::tokenize((string) file_get_contents($file)) as $token) {
                if ($token->is(T_EXIT)) {
                    $locations[] = "$path:$token->line";
                }
            }
        }
        return $locations === [] ? null : implode(' or ', array_slice($locations, 0, self::MAX_EXITS));
    }

    private function toRelativePath(string $file): ?string
    {
        return str_starts_with($file, $this->siteRoot) ? strtr($this->stripSiteRoot($file), '\\', '/') : null;
    }
}

<?php

declare(strict_types=1);

namespace MelbisMcp;

/** Captures PHP's output, and records the source location where it started. */
final class OutputCapture
{
    private const MAX_BYTES = 32 << 10;
    /** Unintentional output: a byte order mark, or whitespace after a closing tag. */
    private const IGNORED_BYTES = "\xEF\xBB\xBF \t\r\n";

    private string $text = '';
    private ?string $startLocation = null;
    private readonly int $level;

    public function __construct(
        private readonly SourceLocator $locator,
    ) {
        ob_start($this->captureChunk(...), 1);
        $this->level = ob_get_level();
    }

    public function clearText(): void
    {
        $this->text = '';
        $this->startLocation = null;
    }

    public function hasText(): bool
    {
        for ($level = ob_get_level(); $level > $this->level; $level--) {
            ob_end_flush();
        }
        return $this->text !== '';
    }

    public function getText(): string
    {
        return $this->text;
    }

    public function getStartLocation(): ?string
    {
        return $this->startLocation;
    }

    private function captureChunk(string $chunk): string
    {
        if ($this->text === '') {
            if (trim($chunk, self::IGNORED_BYTES) === '') {
                return '';
            }
            /** @var list<array{file?: string, line?: int}> $frames */
            $frames = debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS);
            $this->startLocation = $this->locator->locateInFrames($frames);
        }
        $this->text .= substr($chunk, 0, self::MAX_BYTES - strlen($this->text));
        return '';
    }
}

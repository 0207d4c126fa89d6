package main

/*
#cgo pkg-config: gmime-3.0
#include <gmime/gmime.h>

static void read_part(GMimeObject *parent, GMimeObject *part, gpointer attachments) {
	if (!GMIME_IS_PART(part)) {
		return;
	}
	if (GMIME_IS_TEXT_PART(part) && !g_mime_part_is_attachment(GMIME_PART(part))) {
		g_free(g_mime_text_part_get_text(GMIME_TEXT_PART(part)));
		return;
	}
	++*(int *)attachments;
	GMimeDataWrapper *content = g_mime_part_get_content(GMIME_PART(part));
	if (content != NULL) {
		GMimeStream *sink = g_mime_stream_null_new();
		g_mime_data_wrapper_write_to_stream(content, sink);
		g_object_unref(sink);
	}
}

// The stream borrows raw, so that GMime pays for no copy. It decodes the
// subject, date and addresses as it constructs the message.
static int read_message(guint8 *raw, guint size) {
	GByteArray *borrowed = g_byte_array_new_take(raw, size);
	GMimeStream *stream = g_mime_stream_mem_new_with_byte_array(borrowed);
	g_mime_stream_mem_set_owner(GMIME_STREAM_MEM(stream), FALSE);
	GMimeParser *parser = g_mime_parser_new_with_stream(stream);
	GMimeMessage *message = g_mime_parser_construct_message(parser, NULL);
	int attachments = 0;
	if (message != NULL) {
		g_mime_message_foreach(message, read_part, &attachments);
		g_object_unref(message);
	}
	g_object_unref(parser);
	g_object_unref(stream);
	g_byte_array_free(borrowed, FALSE);
	return attachments;
}
*/
import "C"

func startGMime() { C.g_mime_init() }

func readWithGMime(raw []byte) (attachments int) {
	return int(C.read_message((*C.guint8)(&raw[0]), C.guint(len(raw))))
}
